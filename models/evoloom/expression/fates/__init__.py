"""The fates of duplicate genes, from the expression of a parent, its child and an orthologue."""
