"""Where stages run: in the server, in a thread or in a worker process."""
