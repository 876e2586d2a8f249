class Base:
    supports_pp = True
