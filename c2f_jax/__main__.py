from c2f_jax.cli import main

raise SystemExit(main())
