creation_rules:
  - path_regex: \.enc\.yaml$
    encrypted_regex: ^(data|stringData)$
    age: age1627etns4qt587l3yuyszm6uqrt2wqac3kt475nj0zqnl8h992vqsp859us
stores:
  yaml:
    indent: 2
