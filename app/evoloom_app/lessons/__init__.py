"""Lessons: Markdown files whose steps set a page's parameters, ask, and check the answer."""
