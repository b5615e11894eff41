import sys

from evoloom_app.cli import main

sys.exit(main())
