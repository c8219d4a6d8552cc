import sys

from dxreport.cli import main

sys.exit(main())
