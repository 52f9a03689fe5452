apiVersion: v1
kind: Secret
metadata:
  name: database
stringData:
  password: ENC[AES256_GCM,data:dwxyjOzwmKS/iDcn1o3ROsND0bY1,iv:BU2AW6T8D2P0wn37c2agZQIWVuLTOL43Q9fUahrztbg=,tag:7MpvVgYyBPy826O6vTP5cw==,type:str]
sops:
  age:
    - enc: |
        -----BEGIN AGE ENCRYPTED FILE-----
        YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSA0U240emlVTEZubWNqejhR
        RnV5N25jZHQyd254cC84RUV3bWVSS0hSVFdVCnlTQmR5OEkxMFdqVi9ob2dobUlB
        L0l5Mm0zT01ZOHZwOTZUK2Y3eEoyazQKLS0tIGVVdzAzSzhXYnJjdGIrNXZVU3hr
        dUlvZEtCREZ4WmNNbTI3T01GMHRWUm8KrGRUd4pITT/YZ2WmwezHVpKfbjuNALZL
        BIVAeLgMjHReXHedMtzkElmGRq1Ha0o7PZ/Jlz9uWaWIydQ7+T1pXQ==
        -----END AGE ENCRYPTED FILE-----
      recipient: age1627etns4qt587l3yuyszm6uqrt2wqac3kt475nj0zqnl8h992vqsp859us
  encrypted_regex: ^(data|stringData)$
  lastmodified: "2026-12-30T12:34:11Z"
  mac: ENC[AES256_GCM,data:cl9joeOANOrTA4PGXhePm4iv+sTwWl3tqNeUG2IwcdJJu3q8ziwzwQHMCuJWO0iJb8dUq97KMUSZGqR3IxjMeb3wEErniKWZnq6WBr4Ew1n0nMdXnYkwZYqGAvWdKvqS8MuXUuFenkDvWZkZfoq+0mxwtIR7jmMLsftzV6+ywcQ=,iv:79wlhh3OoAyxtyqnoL1Jr1uFAFYOsIrmVuhdxJfTfnU=,tag:PQsEDptdVVptWDsQgIGjdQ==,type:str]
  version: 3.13.1
