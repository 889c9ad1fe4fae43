"""Generated joints as files that people use: BVH and GLB on any skeleton, SMPL and a GIF."""
