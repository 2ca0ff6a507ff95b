"""What an export measured, as JSON, a page and a summary."""
