"""Reading the triangles of OBJ, PLY and glTF files, as they are and with no repairs."""
