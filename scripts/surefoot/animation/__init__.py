"""Generated joints as files that people use: BVH on any skeleton, and a moving picture."""
