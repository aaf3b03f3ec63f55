"""What other libraries call our options and choices. Some of their names resemble the wrong one of ours."""

OURS = {
    "action_noise": "noise_std",
    "clip_range": "clip",
    "ent_coef": "entropy_weight temperature",
    "exploration_final_eps": "epsilon_end",
    "exploration_fraction": "epsilon_share",
    "exploration_initial_eps": "epsilon_start",
    "gradient_steps": "train_every",
    "n_epochs": "epochs",
    "policy_delay": "delay",
    "replay_buffer_class": "buffer",
    "sde_sample_freq": "hold_noise",
    "target_policy_noise": "target_noise",
    "target_update_interval": "target_every tau",
    "train_freq": "train_every",
    "use_sde": "hold_noise",
    "vf_coef": "value_weight",
}

INSTEAD = {
    "algo=appo": "algo=impala",
    "algo=ippo": "algo=ppo, with a game as env",
    "algo=mappo": "algo=ppo env.global_state=true",
    "num_env_runners": "actors, with deploy=processes",
    "num_workers": "actors, with deploy=processes",
}
