"""Stores examples, changes them, indexes them and audits them. It knows no method. docs/gallery.md has the format."""
