"""What the plots show, as plain numbers and words. The report draws the same, so nothing here needs matplotlib."""
