"""Operations between the lanes of a wave."""
