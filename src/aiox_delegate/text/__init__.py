"""Reading input files, filling templates and finding secrets in text."""
