from ptc.cli import main

raise SystemExit(main())
