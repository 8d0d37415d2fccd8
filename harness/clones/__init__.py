"""Human models, fitted to recorded games."""
