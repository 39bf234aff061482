"""Records of papers, as literature databases and screening programs export them."""
