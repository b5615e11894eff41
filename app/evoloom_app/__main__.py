import sys

from evoloom_app.cli import start

sys.exit(start())
