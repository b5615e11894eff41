"""What surrounds the pages: the home page, the header and the server."""
