"""Tasks on other machines. Contracts, work and records travel through a git remote, and Temporal carries only ids."""
