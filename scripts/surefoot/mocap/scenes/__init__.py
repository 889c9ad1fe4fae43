"""GLB, glTF and FBX files. An FBX file becomes a glTF document, so all else knows only glTF."""
