"""The distributions of an outcome. Nothing outside this folder asks which one it has."""
