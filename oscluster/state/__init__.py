"""Read Pulumi's exported state into a `StackRecord`."""
