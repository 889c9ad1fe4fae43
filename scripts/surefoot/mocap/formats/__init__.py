"""Parsers of BVH files, of SMPL parameters and of SMPL body models."""
