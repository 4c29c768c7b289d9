"""From feature vectors to few dimensions, and on to codewords."""
