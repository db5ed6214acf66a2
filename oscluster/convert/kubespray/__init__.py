"""Reader for the variable files of Kubespray's Terraform module."""
