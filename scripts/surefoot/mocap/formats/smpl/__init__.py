"""SMPL parameters, such as AMASS's, and the body models that pose them."""
