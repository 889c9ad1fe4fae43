"""The steps of a released encoder. It shares those that read text, tables and pairs with XLNet."""
