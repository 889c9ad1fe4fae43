"""XLNet's special pieces. Their order fixes their ids."""

CONTROL = ("<cls>", "<sep>", "<pad>", "<mask>", "<eod>")
USER_DEFINED = ("<eop>", ".", "(", ")", '"', "-", "\N{EN DASH}", "£", "€")
RESERVED = ("<unk>", "<s>", "</s>", *CONTROL, "<eop>")
UNK, CLS, SEP, PAD, EOD = map(RESERVED.index, ("<unk>", "<cls>", "<sep>", "<pad>", "<eod>"))
WORD_MARK = "\N{LOWER ONE EIGHTH BLOCK}"
