"""The Pulumi provider plugin that guards `refresh` and `destroy`, which do not run the program.

The engine configures the provider of every affected resource before its first step, so an error from `Configure` leaves
the state and the cloud unchanged, whatever the dependency order and however the last `up` ended.
"""
