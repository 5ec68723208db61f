"""Synthetic example sessions, written in the agents' own formats. No real repository or person is behind them."""
