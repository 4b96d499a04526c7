"""List the included recipes, or copy one out: python tools/recipes.py [NAME [TARGET]]"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from ppocr.commands.recipes import main

if __name__ == "__main__":
    main()
