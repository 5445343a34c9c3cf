"""What every layer uses: errors, checks of keywords, text and files written whole."""
