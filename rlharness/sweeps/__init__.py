"""Many runs at once, through one of Hydra's launchers."""
