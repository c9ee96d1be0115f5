import sys

from fairseq_cls.cli import main

if __name__ == "__main__":
    sys.exit(main())
