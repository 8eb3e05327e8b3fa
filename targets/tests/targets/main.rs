mod configuration;
mod drivers;
mod needs;
mod optimisers;
mod support;
mod validator;
mod workers;

dissent_targets::serve_before_main!();
