"""Drawing the kitchen: as a picture, a GIF or text."""
