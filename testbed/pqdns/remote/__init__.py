"""Has a cluster's operator run a scenario, through kubectl, and brings the run folder back."""
