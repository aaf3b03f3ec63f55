"""What `rlharness new-plugin` writes. Each kind's module is a working plugin, named `example`."""
