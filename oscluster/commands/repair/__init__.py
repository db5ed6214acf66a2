"""Reconcile the state with the cloud after an interrupted run, for `oscluster repair`."""
