"""Files: their streams and encodings, and one module for each format."""
