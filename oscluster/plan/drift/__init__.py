"""Compare the resources in the state with the cloud, and compute the correction for each difference."""
