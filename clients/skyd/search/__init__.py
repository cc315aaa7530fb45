"""Where scripts that were written for SkyDiscover import `Program` from."""
