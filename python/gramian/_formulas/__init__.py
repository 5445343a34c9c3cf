"""Formulas: from text such as "y ~ a + C(city)" and a table to the columns that the core reads."""
