"""Render plans and reviews as text, Markdown, Mermaid and JSON."""
