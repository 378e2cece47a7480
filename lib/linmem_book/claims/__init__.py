"""The papers' claims, and the rules by which results pass or fail them."""
