"""Reading other tools' boards, with one reader for each tool."""
