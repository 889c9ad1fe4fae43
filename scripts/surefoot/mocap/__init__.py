"""From raw captures and caption tables to a dataset in the layout of HumanML3D."""
