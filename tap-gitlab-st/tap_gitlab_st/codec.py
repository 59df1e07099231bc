"""JSON in and out, with every digit of a number kept."""

from decimal import Decimal

import msgspec

_encoder = msgspec.json.Encoder(decimal_format="number")
_decoder = msgspec.json.Decoder(float_hook=Decimal)

encode, encode_lines = _encoder.encode, _encoder.encode_lines
decode, decode_lines = _decoder.decode, _decoder.decode_lines
