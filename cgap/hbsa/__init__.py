"""HBSA, the camera classifier. Import its modules by name: most of them load PyTorch."""
