"""The sources of `adopt`. Each yields only IDs, pool membership and user data; settings come from the cloud."""
