"""Human evaluation: blinded rating sheets out, and scores back."""
