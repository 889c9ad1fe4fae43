"""GLB and glTF files. An FBX file is converted to GLB, and then read here too."""
