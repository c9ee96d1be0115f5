"""Files that are one document each: PDF, Word, HTML, Markdown and plain text."""
