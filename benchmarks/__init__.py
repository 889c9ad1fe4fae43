"""surefoot beside its peers. Run them with `./run bench`, on an otherwise idle machine."""
